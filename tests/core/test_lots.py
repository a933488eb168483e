import polars as pl
from scipy.stats import kstest, pearsonr

from hometown.core.lots import draw_lots, scrambled


def test_the_bits_are_those_of_splitmix64():
    # The generator's first two outputs from the state 0.
    assert [int(scrambled([0], seed)[0]) for seed in (0, 1)] == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


def test_a_lot_depends_on_its_key_alone():
    numbers = pl.Series([7, 8, 9])
    assert draw_lots(numbers)[1] == draw_lots(pl.Series(["8", "東京"]))[0]


def test_numbered_accounts_draw_evenly_and_seeds_are_unrelated():
    first, second = (draw_lots(pl.int_range(5_000, eager=True), seed) for seed in (0, 1))
    assert kstest(first, "uniform").pvalue > 0.01
    assert abs(pearsonr(first, second).statistic) < 0.05
