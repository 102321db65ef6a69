from dataclasses import fields, replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from umccm import UMCCMSampler
from umccm.evolution.objective import ABSENT
from umccm.evolution.operators import PAPER, Operators
from umccm.evolution.progress import Progress
from umccm.evolution.subsets.neighbours import NeighbourObjective
from umccm.evolution.subsets.objective import SubsetObjective
from umccm.evolution.subsets.search import search
from umccm.evolution.subsets.settings import Settings
from umccm.evolution.subsets.strata import NO_CLASS, SearchSpace, Stratum
from umccm.experiments.chc import CHCSampler


def reasons(fitnesses, tol=0.1, span=1, max_iter=100, max_time=None):
    sampler = UMCCMSampler(
        tol=tol, n_iter_no_change=span, max_iter=max_iter, max_time=max_time
    )
    progress = Progress(Settings.of(sampler).limits)
    return [progress.stop_reason(fitness, 0) for fitness in fitnesses]


def test_as_printed_the_search_stops_after_either_phase():
    assert reasons([0, 0.05]) == [None, "tol"]
    assert reasons([0, 1, 1.05]) == [None, None, "tol"]
    assert reasons([0, 0.25], tol=0.25) == [None, "tol"]


def test_the_gain_may_span_several_generations():
    assert reasons([0, 1, 1, 1, 1], span=2) == [None] * 4 + ["tol"]


def test_the_search_stops_at_its_limits():
    assert reasons([0, 1, 2, 3, 4], max_iter=2) == [None] * 4 + ["max_iter"]
    assert reasons([0], max_time=0) == ["max_time"]


def test_the_best_component_survives_and_improves(make_data):
    sampler = UMCCMSampler(tol=0, n_iter_no_change=100, max_iter=30, random_state=0)
    best = [record["best_fitness"] for record in sampler.fit(*make_data()).history_]
    assert (sampler.n_iter_, sampler.stop_reason_) == (30, "max_iter")
    assert best == sorted(best)
    assert best[-1] > best[0]


def test_offspring_take_the_places_of_the_worst(start, make_data):
    search = start(*make_data(), regularized=True)
    populations = search.populations
    before = populations.fitness.copy()
    assert_array_equal(
        np.sort(before[populations.breed_components()]), np.sort(before)[:2]
    )

    elite, old = (
        populations.components[populations.best],
        search.selectors[0].copy(),
    )
    fitness = np.tile(np.arange(4.0), (3, 1))
    fitness[0, elite[0]] = -1
    populations.breed_selectors(fitness)
    changed = (search.selectors[0] != old).any(axis=1)
    assert np.flatnonzero(changed).tolist() == [int(elite[0] == 0)]


def test_changed_selectors_are_carried_into_their_components(start, make_data):
    search = start(*make_data(), regularized=True, population_size=30)
    populations, before = search.populations, search.populations.g.copy()
    populations.evaluate_components(populations.breed_components())
    touched = populations.breed_selectors(populations.evaluate_selectors())
    populations.evaluate_components(touched)
    assert_array_equal(populations.g, search.objective(populations.components))
    assert (populations.g != before).sum() > 10  # more than the offspring alone


def test_fitter_parents_are_mutated_less(start, make_data):
    rates = []

    def mutation(selector, rate, rng):
        rates.append(rate)
        return selector

    operators = Operators(
        selection=lambda f, count, rng: [0] * count, mutation=mutation, anneal=False
    )
    populations = start(*make_data(), operators=operators).populations
    populations.breed_selectors(np.array([[9, 1, 1, 1], [0, 5, 5, 5], [1, 1, 1, 1.0]]))
    assert rates[0] == rates[1] / 4 == rates[2] / 4


def test_strata_share_out_a_class_and_its_target(start, make_data):
    X, y = make_data((100, 20))
    space = start(X, y).space
    dealt = np.concatenate([stratum.rows for stratum in space.strata])
    assert_array_equal(np.sort(dealt), np.flatnonzero(y == 0))
    assert [stratum.target for stratum in space.strata] == [7, 7, 6]
    assert_array_equal(np.sort(space.context), np.flatnonzero(y == 1))


def test_on_large_data_the_search_works_on_a_bounded_sample(start, make_data):
    X, y = make_data((20_000, 3000))
    search = start(X, y)
    strata, context = search.space.strata, search.space.context
    assert sum(len(stratum.rows) for stratum in strata) == 2048
    assert (y[context] == 1).all()
    assert len(context) == pytest.approx(
        sum(stratum.target for stratum in strata), abs=1
    )
    kept = search.space.subset([selectors[0] for selectors in search.selectors])
    assert np.bincount(y[np.unique(kept)]).tolist() == [3000, 3000]


def test_rates_fall_from_the_mean_to_a_floor_at_the_best(start, make_data):
    rates = []

    def mutation(genes, rate, size, rng):
        rates.append(rate)
        return genes

    operators = Operators(
        selection=lambda *_: [0, 1, 2, 3], component_mutation=mutation, anneal=False
    )
    populations = start(
        *make_data(), operators=operators, population_size=12
    ).populations
    populations.fitness[:] = [10, 6, 4, 0, 0, 4, 4, 4, 4, 4, 4, 4]
    populations.breed_components()
    assert rates == pytest.approx(0.3 * np.array([0.25, 4 / 6, 1, 1]))


@pytest.mark.parametrize(("parents", "rate"), [([1, 2], 0.9), ([1, 0], 0.9 / 4)])
def test_the_fitter_parent_sets_the_crossover_rate(start, make_data, parents, rate):
    crossed = []

    def crossover(first, second, rng):
        crossed.append(first)
        return first, second

    operators = Operators(selection=lambda *_: parents, component_crossover=crossover)
    populations = start(*make_data(), operators=operators).populations
    populations.fitness[:] = [9, 1, 1, 1, 1, 1]
    for _ in range(1000):
        populations.breed_components()
    assert len(crossed) / 1000 == pytest.approx(rate, abs=0.05)


@pytest.mark.parametrize(
    ("parameters", "is_plain"),
    [
        ({"operators": "paper"}, True),
        ({"fitness": "paper"}, True),
        ({"operators": PAPER}, False),
        ({}, False),
    ],
)
def test_only_the_papers_fitness_counts_whole_hits(make_data, parameters, is_plain):
    sampler = UMCCMSampler(**parameters, max_iter=1, random_state=0)
    g = sampler.fit(*make_data((40, 10))).history_[-1]["g_mean"]
    # Every G that whole hits can give, each recall smoothed by half a hit.
    possible = np.sqrt(np.outer((np.arange(41) + 0.5) / 41, (np.arange(11) + 0.5) / 11))
    assert np.isclose(possible, g, rtol=1e-6).any() == is_plain


def test_wrapping_an_operator_changes_nothing(make_data):
    def kept(**parameters):
        return (
            UMCCMSampler(**parameters, random_state=0).fit(*make_data()).sample_indices_
        )

    wrapped = replace(PAPER, selection=lambda *given: PAPER.selection(*given))
    assert_array_equal(kept(operators=wrapped), kept(operators=PAPER))
    assert_array_equal(
        kept(operators=wrapped, fitness="paper"), kept(operators="paper")
    )


@pytest.mark.parametrize("edit", [False, True])
def test_operators_one_at_a_time_give_what_the_batches_give(make_data, edit):
    def wrap(operator):
        return lambda *given: operator(*given)

    default = Operators()
    names = [field.name for field in fields(default) if field.type is not bool]
    wrapped = Operators(**{name: wrap(getattr(default, name)) for name in names})
    X, y = make_data((151, 30, 77))
    sizes = {"subpopulation_size": 9, "edit_minority": edit}
    first, second = (
        UMCCMSampler(operators=each, **sizes, random_state=0).fit(X, y)
        for each in (default, wrapped)
    )
    assert_array_equal(first.sample_indices_, second.sample_indices_)
    assert first.history_ == second.history_


class Logged:
    """A fitness with no pattern to climb, which remembers its calls."""

    def __init__(self):
        self.calls = []

    def __call__(self, X, y, kept):
        self.calls.append((np.random.default_rng(kept).random(), kept))
        return self.calls[-1][0]

    def __deepcopy__(self, memo):
        return self

    def best(self, size):
        return max((c for c in self.calls if len(c[1]) == size), key=lambda c: c[0])


@pytest.mark.parametrize("budget", [1, 23, 24, 30, 70, 150, 190, 205, 777])
def test_a_budget_is_spent_exactly_and_the_best_full_subset_returned(make_data, budget):
    fitness = Logged()
    sampler = UMCCMSampler(fitness=fitness, max_evaluations=budget, random_state=0)
    last = sampler.fit(*make_data()).history_[-1]
    assert (
        len(fitness.calls) == sampler.n_evaluations_ == last["n_evaluations"] == budget
    )
    assert sampler.stop_reason_ == "max_evaluations"
    score, kept = fitness.best(60)
    assert_array_equal(sampler.sample_indices_, kept)
    assert last["g_mean"] == score
    assert np.isfinite(last["mean_fitness"])


@pytest.mark.parametrize("kind", [UMCCMSampler, CHCSampler])
@pytest.mark.parametrize("budget", [1, 51, 333, 10_000])
def test_a_budget_alone_is_used_up(make_data, kind, budget):
    sampler = kind(max_evaluations=budget, random_state=0).fit(*make_data())
    history = sampler.history_
    assert sampler.n_evaluations_ == history[-1]["n_evaluations"] == budget
    assert [record["generation"] for record in history] == [*range(len(history))]
    assert 1 <= history[0]["n_evaluations"] <= min(budget, sampler.population_size)


@pytest.mark.parametrize("limit", [{"max_iter": 3}, {"tol": 1}, {"max_time": 0}])
def test_a_limit_that_is_given_holds_beside_a_budget(make_data, limit):
    sampler = UMCCMSampler(max_evaluations=10_000, **limit).fit(*make_data())
    assert [sampler.stop_reason_] == [*limit]


def test_the_built_in_fitness_is_never_given_a_subset_twice(make_data, monkeypatch):
    seen, bits = [], {}
    score, update = NeighbourObjective.__call__, NeighbourObjective.update

    def logged_update(self, stratum, changed, selectors):
        bits[stratum] = selectors
        update(self, stratum, changed, selectors)

    def logged_score(self, components):
        assert ABSENT not in components
        seen.extend(b"".join(bits[s][i] for s, i in enumerate(c)) for c in components)
        return score(self, components)

    monkeypatch.setattr(NeighbourObjective, "update", logged_update)
    monkeypatch.setattr(NeighbourObjective, "__call__", logged_score)
    UMCCMSampler(max_evaluations=2000, random_state=0).fit(*make_data((60, 10)))
    assert len(set(seen)) == len(seen) == 2000


def test_the_leader_may_get_worse_but_only_early_and_never_the_best(start, make_data):
    search = start(*make_data(), regularized=True, max_iter=100)
    populations, history = search.populations, search.populations.progress.history
    leaders, bests = [], []
    for _ in range(100):
        history.append({})
        touched = populations.breed_selectors(populations.evaluate_selectors())
        populations.evaluate_components(touched)
        leaders.append(search.objective(populations.leader[None])[0])
        bests.append(populations.g.max())
    steps = np.diff(leaders)
    assert steps[:40].min() < 0 and bests == sorted(bests)
    assert leaders[-1] == pytest.approx(bests[-1], abs=1e-3)


def test_mutation_falls_as_one_over_the_generation_after_the_twentieth(make_data):
    highest = {}

    def mutation(bits, rate, rng, generation):
        highest[generation] = max(rate, highest.get(generation, 0))
        return np.roll(bits, 1)

    def worst(fitness, count, rng):  # Its children get the full rate.
        return [fitness.argmin()] * count

    operators = Operators(mutation=mutation, selection=worst)
    sampler = UMCCMSampler(operators=operators, max_iter=40, n_iter_no_change=99)
    sampler.fit(*make_data())
    assert [highest[g] for g in (1, 20, 40)] == pytest.approx([0.1, 0.1, 0.05])


def test_annealing_finds_fitter_subsets_than_equation_1_does(vehicle):
    def fitness(anneal):
        sampler = UMCCMSampler(max_evaluations=2000, random_state=0)
        sampler.set_params(operators=Operators(anneal=anneal))
        return sampler.fit(*vehicle).history_[-1]["g_mean"]

    assert fitness(anneal=True) > fitness(anneal=False)


def test_a_budget_above_the_number_of_subsets_ends(make_data):
    sampler = UMCCMSampler(fitness=Logged(), max_evaluations=10_000, random_state=0)
    assert sampler.fit(*make_data((5, 2))).stop_reason_ == "exhausted"


@pytest.mark.parametrize("counts", [(90, 20), (60, 12, 40)])
@pytest.mark.parametrize("n_strata", [1, 2])
@pytest.mark.parametrize("edit", [False, True])
def test_every_scored_subset_holds_every_class(make_data, counts, n_strata, edit):
    (X, y), fitness = make_data(counts), Logged()
    UMCCMSampler(
        fitness=fitness, n_subpopulations=n_strata, edit_minority=edit, max_iter=2
    ).fit(X, y)
    assert {len(set(y[kept])) for _, kept in fitness.calls} == {len(counts)}


def test_operators_get_the_data_that_they_ask_for(make_data):
    (X, y), generations, seen = make_data((101, 20, 50)), [], set()
    X, y = X[:, :1], np.array(["c", "a", "b"])[y]
    weights = np.arange(len(y)) >= 10

    def mutation(
        bits, rate, rng, values, *, rows, labels, other_rows, other_values, other_labels
    ):
        assert len(bits) == len(rows)
        assert not values.flags.writeable
        everyone = np.r_[rows, other_rows]
        assert_array_equal(np.sort(everyone), np.arange(10, len(y)))
        assert_array_equal(np.r_[labels, other_labels], y[everyone])
        order = X[everyone, 0].argsort()  # The encoding keeps the order.
        assert (np.diff(np.r_[values, other_values][order, 0]) >= 0).all()
        seen.update(labels)
        return bits

    def selection(fitness, count, rng, generation):
        generations.append(generation)
        return range(count)

    operators = Operators(mutation=mutation, selection=selection)
    UMCCMSampler(operators=operators, max_iter=3).fit(X, y, sample_weight=weights)
    assert seen == {"b", "c"}
    assert sorted(set(generations)) == [1, 2, 3]


def test_an_operators_own_names_and_defaults_are_left_alone(make_data):
    def mutation(rows, values, generation, labels="mine", **more):
        assert (rows.dtype, labels, more) == (bool, "mine", {})
        return rows

    UMCCMSampler(operators=Operators(mutation=mutation), max_iter=1).fit(*make_data())


def test_the_first_population_can_be_the_users(make_data):
    X, y = make_data()
    wanted = np.arange(len(y)) % 2 == 0

    def even_rows(draw_weight, target, rng, *, rows, generation):
        assert generation == 0
        return wanted[rows]  # too many, so that they are repaired

    sampler = UMCCMSampler(operators=Operators(initialization=even_rows), max_iter=0)
    kept = sampler.set_params(random_state=0).fit(X, y).sample_indices_
    assert len(kept) == 60
    assert wanted[kept[y[kept] == 0]].all()


@pytest.mark.parametrize(
    ("name", "operator", "message"),
    [
        ("mutation", lambda bits, rate, rng, X: bits, "asks for 'X'.*'values'"),
        ("selection", lambda f, count, rng, *, rows: [], "asks for 'rows'"),
        ("selection", lambda f, count, rng: [len(f)] * count, "from 0 to 23"),
        ("crossover", lambda first, second, rng: first, "two children"),
        ("crossover", lambda first, second, rng: None, "got None"),
        ("initialization", lambda weights, target, rng: [1], "one for each row"),
        ("component_crossover", lambda a, b, rng: ([99] * 5, b), "from 0 to 11"),
        ("mutation", "swap", "must be a function"),
    ],
)
def test_a_faulty_operator_is_refused_by_name(make_data, name, operator, message):
    sampler = UMCCMSampler(operators=Operators(**{name: operator}), random_state=0)
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        sampler.fit(*make_data())


def test_an_objective_may_search_a_space_of_its_own():
    class Highest(SubsetObjective):
        def make_space(self, n_strata, edit_minority, rng):
            shapes = [(0, 0, 60, 2), (1, 60, 90, 3), (NO_CLASS, 0, 10, 4)]
            strata = [
                Stratum(label, np.arange(a, b), target, np.ones(b - a))
                for label, a, b, target in shapes
            ]
            return SearchSpace(strata, np.arange(0), np.arange(0))

        def start(self, space, size, rng):
            self.sums = np.zeros((3, size))

        def update(self, stratum, changed, selectors):
            places = np.arange(selectors.shape[1])
            self.sums[stratum, changed] = selectors[changed] @ places

        def __call__(self, components):
            assert ABSENT not in components
            self.n_evaluations += len(components)
            return self.sums[np.arange(3), components].sum(axis=1) / 300

    settings = Settings.of(UMCCMSampler(max_evaluations=20_000))
    found = search(Highest(None, None), settings, np.random.default_rng(0))
    assert found.kept.tolist() == [58, 59, 87, 88, 89]
    assert found.picked[2].tolist() == [6, 7, 8, 9]
    assert found.history[-1]["n_kept"] == 5


@pytest.mark.parametrize(("kept", "after"), [(1, 16), (18, 18), (20, 20)])
def test_repair_adds_no_more_rows_than_it_must(start, make_data, kept, after):
    def first_rows(draw_weight, target, rng):
        return np.arange(len(draw_weight)) < kept

    operators = Operators(initialization=first_rows)
    search = start(*make_data((200, 60)), edit=True, operators=operators)
    rare = search.selectors[-1]  # 20 rows, of which 80% must be kept
    assert (rare.sum(axis=1) == after).all()
    assert rare[:, :kept].all()


def test_repair_drops_only_the_excess(start, make_data):
    def even_rows(draw_weight, target, rng):
        return np.arange(len(draw_weight)) % 2 == 0

    search = start(*make_data((200, 60)), operators=Operators(initialization=even_rows))
    for selectors in search.selectors:
        assert (selectors.sum(axis=1) == 20).all()
        assert not selectors[:, 1::2].any()


def test_padding_is_never_kept_and_sizes_hold_without_repair(start, make_data):
    operators = Operators(keep_size=False)
    search = start(*make_data((300, 12, 40)), operators=operators)
    populations = search.populations
    for _ in range(10):
        populations.breed_selectors(populations.evaluate_selectors())
    padded = populations.subpopulations.bits
    for s, stratum in enumerate(search.space.strata):
        assert (padded[s].sum(axis=1) == stratum.target).all()
        assert (search.selectors[s].sum(axis=1) == stratum.target).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("budget", [5, 50, 150])
def test_a_budget_may_run_out_where_g_has_no_weight(make_data, budget):
    sampler = UMCCMSampler(alpha=0, max_evaluations=budget, random_state=0)
    assert sampler.fit(*make_data()).history_[-1]["mean_fitness"] == 1
