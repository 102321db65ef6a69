"""Forty more public tables, rich in units, dates and text, run as `unseen.py` runs its.

The tables, targets and splits were fixed before any score was seen. The losses on the
first thirty were then studied and mended. The last ten were scored only after that.
"""

import pandas as pd

from benchmarks import unseen
from benchmarks.unseen import Task


class Inspections(Task):
    """Its test rows span too few years to resample, so its errors go by business."""

    def groups(self, X):
        return pd.factorize(X["business_name"])[0]


STUDIED = [
    Task("AER/USSeatBelts", "fatalities > 0.029", ids="state"),
    Task("causaldata/thornton_hiv", "hiv2004 == 1", ids="villnum"),
    Task("COUNT/rwm5yr", "hospvis > 0", ids="id"),
    Task("dragracer/rpdr_contep", "eliminated", "outcome rank", "contestant"),
    Task("Ecdat/Tuna", "`Tuna.choice` == 'pw'", ids="Tuna.hid"),
    Task("Ecdat/VietNamI", "insurance", ids="commune"),
    Task("mlmRev/ScotsSec", "attain == 10", ids="primary"),
    Task("plm/RiceFarms", "bimas == 'yes'", ids="id"),
    Task("plyr/baseball", "hr >= 20", ids="id"),
    Task("ordinal/soup", "SURENESS == 1", ids="RESP"),
    Task("survival/colon", "node4", "nodes", "id"),
    Task("wooldridge/mathpnl", "math4 < 35", "cmath4 math4_92", "distid"),
    Task("causaldata/scorecard", "earnings_med > 55000", ids="unitid inst_name"),
    Inspections(
        "causaldata/restaurant_inspections", "inspection_score < 86", time="Year"
    ),
    Task(
        "dplyr/storms",
        "wind >= 85",
        "category status hurricane_force_diameter",
        "name",
        "year",
    ),
    Task("Ecdat/Garch", "ddm > 0.009", ids="date", time="date"),
    Task("ggplot2/txhousing", "inventory > 10.5", time="date"),
    Task("openintro/cpu", "tdp > 150", ids="name", time="released"),
    Task("openintro/london_murders", "age < 20", time="date"),
    Task(
        "ratdat/complete_old",
        "species_id == 'DO'",
        "genus species taxa",
        "record_id",
        "year",
    ),
    Task(
        "Stat2Data/GrinnellHouses",
        "SPLPPct < 88",
        "SalePrice CostPerSqFt",
        "Address",
        "Date",
    ),
    Task("stevedata/Arca", "high > 1.03 * low", time="date"),
    Task(
        "openintro/get_it_dunn_run",
        "race",
        "run_time_minutes",
        "bib_num",
        dates="date",
    ),
    Task(
        "bakeoff/challenges",
        "result == 'OUT'",
        ids="baker",
        texts="signature showstopper",
    ),
    Task("openintro/ucla_f18", "seminar", texts="course"),
    Task(
        "validate/nace_rev2",
        "Level <= 2",
        "Order Code Parent Reference_to_ISIC_Rev._4",
        texts="Description This_item_includes This_item_also_includes Rulings "
        "This_item_excludes",
    ),
    Task("HSAUR/Forbes2000", "profits < 0", "rank", "name"),
    Task("modeldata/taxi", "tip"),
    Task("survival/nafld1", "status", "futime", "case.id id"),
    Task("Stat2Data/Titanic", "Survived", ids="Name"),
]
HELD_BACK = [
    Task("HLMdiag/wages", "lnw > 2.4", ids="id"),
    Task("sandwich/InstInnovation", "patents > 35", "cites", "company"),
    Task("multgee/arthritis", "y >= 5", ids="id"),
    Task(
        "openintro/epa2021",
        "guzzler",
        "city_mpg hwy_mpg comb_mpg",
        "carline",
        dates="release_date",
    ),
    Task(
        "openintro/seattlepets",
        "species == 'Cat'",
        "primary_breed secondary_breed",
        "license_number",
        "license_issue_date",
    ),
    Task("Stat2Data/Marathon", "Miles >= 10", "Time TimeMin Short Pace", time="Date"),
    Task(
        "stevedata/ESS9GB",
        "immigsent < 8",
        "imbgeco imueclt imwbcnt",
        "idno",
        "stintrvw",
        dates="endintrvw",
    ),
    Task("openintro/fastfood", "restaurant == 'Subway'", texts="item"),
    Task("nycflights13/airports", "alt > 2500", ids="faa name"),
    Task("causaldata/nhefs", "death", "yrdth modth dadth", "seqn"),
]
SETS = {"Thirty that were studied": STUDIED, "Ten that were held back": HELD_BACK}


def fresh(out):
    for name, tasks in SETS.items():
        for result in unseen.each_compared(tasks, out / "fresh-catboost"):
            yield {"set": name, **result}


def report_fresh(results):
    yield "## Tables with units, dates and text"
    for name, part in results.groupby("set", sort=False):
        yield f"{name}:"
        yield from unseen.tables(part)
