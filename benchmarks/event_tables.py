"""Tables of events, on which `history.py` measures what an entity's past is worth.

The three in `NAMED` and their targets were fixed before any score was seen.
"""

import numpy as np
import pandas as pd

from benchmarks.business import Business, birds, flights, public, stops


def football(seed):
    """Bundesliga matches since 1963; the rare class is an away win."""
    table = public("vcd", "Bundesliga").dropna(subset="Date")
    X = table[["HomeTeam", "AwayTeam", "Round", "Date"]]
    return Business(X, table["AwayGoals"] > table["HomeGoals"], "Date")


def ratings(seed):
    """MovieLens ratings; the rare class is two stars or fewer."""
    table = public("dslabs", "movielens")
    X = table[["userId", "movieId", "year", "genres"]]
    X = X.assign(rated=pd.to_datetime(table["timestamp"], unit="s"))
    return Business(X, table["rating"] <= 2, "rated")


def hotel(seed):
    """A resort's bookings, by agent and company; the rare class needs parking."""
    table = public("modeldata", "hotel_rates").drop(columns="arrival_date_num")
    y = table.pop("required_car_parking_spaces") > 0
    return Business(table, y, "arrival_date")


RELEASED = [flights, stops, birds]
NAMED = [football, ratings, hotel]


def payments(n_rows, seed=0):
    """Generate a year of payments. Terminals and cards are each bad for a month."""
    rng = np.random.default_rng(seed)
    n_cards, n_terminals = n_rows // 20, n_rows // 100
    day = np.sort(rng.uniform(0, 365, n_rows))
    card = rng.integers(n_cards, size=n_rows)
    terminal = rng.integers(n_terminals, size=n_rows)

    def is_bad(entity, count):
        since = day - rng.uniform(0, 15 * 365, count)[entity]
        return (since > 0) & (since < 30)

    is_stolen = is_bad(card, n_cards)
    usual = rng.lognormal(3.5, 0.7, n_cards)[card]
    amount = usual * rng.lognormal(0, 0.4, n_rows) * np.where(is_stolen, 5, 1)
    X = pd.DataFrame(
        {
            "time": pd.Timestamp("2025") + pd.to_timedelta(day, "D").round("s"),
            "card_id": card,
            "terminal_id": terminal,
            "amount": amount.round(2),
            "channel": rng.choice(["shop", "web", "phone"], n_rows),
        }
    )
    return X, is_stolen | is_bad(terminal, n_terminals)
