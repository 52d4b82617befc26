"""The quantizer's bound, and FAST's transform."""

import re

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb

WALK = np.random.default_rng(0).normal(size=(4, 40, 3)).cumsum(axis=1).cumsum(axis=1)


def worst_error(quantizer, actions, start):
    return np.abs(quantizer.dequantize(quantizer.quantize(actions, start=start), start=start) - actions).max(axis=0)


@pytest.mark.kernels
@pytest.mark.filterwarnings("ignore:a chunk lies within")  # as a random one may
@given(
    st.lists(st.floats(-4, 4, width=32), min_size=1, max_size=12),
    st.sampled_from([1, 0.25, 0.01]),
    st.integers(0, 2),
    st.integers(1, 5),
)
def test_chunks_that_start_anywhere_equal_naive_and_keep_the_bound(values, bound, order, horizon):
    episode = np.array(values)[:, None]
    quantizer = wb.Quantizer.fit([episode], max_error=bound, order=order, horizon=horizon)
    levels, is_exact = quantizer.levels[0], len(set(values)) <= 2
    assert 0 in levels
    assert levels.tolist() == sorted({0, *values}) if is_exact else (np.diff(levels) <= 2 * bound).all()
    assert quantizer.order == (0 if is_exact else order,)
    for first in range(len(episode)):
        chunk = np.pad(episode, ((0, horizon), (0, 0)), "edge")[first : first + horizon]
        for start in episode[max(first - 1, 0) : first + 1]:
            cells = quantizer.quantize(chunk, start)
            assert worst_error(quantizer, chunk, start) <= (0 if is_exact else bound)
            expected = naive.action_quantize(chunk[:, 0], levels, quantizer.order[0], start[0])
            assert quantizer.dequantize(cells, start)[:, 0] == pytest.approx(expected[1], abs=1e-9)
            assert is_exact or cells[:, 0].tolist() == expected[0]


def test_a_horizon_covers_restarting_at_full_speed():
    ramp = (np.arange(60.0) ** 2)[:, None]
    with pytest.raises(ValueError, match="step 0, dimension 0 .* change of velocity .* horizon="):
        wb.Quantizer.fit([ramp], max_error=0.5, order=2).quantize(ramp[50:], ramp[49])
    assert worst_error(wb.Quantizer.fit([ramp], max_error=0.5, order=2, horizon=10), ramp[50:], ramp[49]) <= 0.5


def test_settings_by_dimension_and_the_table_of_them():
    episodes = wb.load_actions(WALK, names=["a", "b", "c"])
    quantizer = wb.Quantizer.fit(episodes, max_error=np.array([1, 0.5, 0.25]), order=[0, 1, 2])
    errors = np.max([worst_error(quantizer, episode, episode[0]) for episode in episodes], axis=0)
    assert (errors <= [1, 0.5, 0.25]).all() and (errors > [0.9, 0.45, 0.22]).all()
    assert repr(quantizer).splitlines()[3].split() == ["b", "1", "0.5", str(quantizer.bins[1])]


def test_defaults_suit_each_dimension():
    random, time = np.random.default_rng(1), np.arange(2000)
    columns = [random.normal(size=2000), random.normal(size=2000).cumsum(), np.sin(time / 5), time // 100 % 2]
    quantizer = wb.Quantizer.fit([np.stack(columns, axis=1)])
    assert (quantizer.order, quantizer.max_error[2], quantizer.bins[3]) == ((0, 1, 1, 0), 0.01, 2)


@pytest.mark.parametrize("order", [None, 1, 2])
def test_dimensions_that_never_or_seldom_move(order):
    episode, rounding = np.zeros((500, 4)), np.arange(500) % 3 * 2e-16
    episode[:, 1], episode[250:253, 2], episode[:, 3] = -7.5, [0.001, -0.69, 0.44], 1 + rounding
    with pytest.warns(UserWarning, match="a lone frame of -0.69"):
        quantizer = wb.Quantizer.fit([episode, episode[:1]], order=order)
    assert (worst_error(quantizer, episode, episode[0]) <= [0, 0, 0.0057, 1e-6]).all()
    assert (quantizer.quantize(episode, episode[0])[:, 3] == quantizer.quantize(episode[:1], episode[0])[0, 3]).all()
    fast = wb.FastQuantizer.fit([episode], horizon=4)
    assert worst_error(fast, episode[:4] * 1.001, None)[[0, 1, 3]].max() < 0.01


def test_overflow_raises_or_is_clipped_and_counted():
    quantizer = wb.Quantizer([[-1, 0, 1], [0, 1]], max_error=0.5, order=[1, 0], names=["x", "grip"])
    chunk, start = [[0, 0], [3, 1], [3, 1], [3, 2]], [0, 0]
    with pytest.raises(ValueError, match=r'step 1, dimension 0 \(x\): the move .* on_overflow="clip"'):
        quantizer.quantize(chunk, start)
    with pytest.warns(UserWarning, match="3 of 8 cells were clipped"):
        cells = quantizer.quantize(chunk, start, on_overflow="clip")
    assert quantizer.dequantize(cells, start).tolist() == [[0, 0], [1, 1], [2, 1], [3, 1]]
    assert quantizer.count_overflows(chunk, start) == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_error": 0}, "max_error is 0; it must be a number above 0"),
        ({"max_error": float("nan")}, "max_error is nan"),
        ({"max_error": "1"}, "max_error is '1'"),
        ({"max_error": [1, 2]}, "max_error has 2 values; give one, or one for each of the 3"),
        ({"max_error": 1e-9}, "dimension 0 (d0): max_error=1e-09 needs more than 65,536 levels"),
        ({"order": 3}, "order is 3, outside 0–2"),
        ({"horizon": 0}, "horizon is 0"),
    ],
)
def test_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        wb.Quantizer.fit(WALK, **settings)


@pytest.mark.parametrize(
    ("method", "values", "start", "message"),
    [
        ("quantize", [[0, 0, 0]], None, "pass start="),
        ("quantize", [[0, 0, 0]], [0, 0], "start must be 3 finite numbers"),
        ("quantize", [[0, 0]], [0, 0, 0], "the chunk has 2 dimensions, but the quantizer has 3"),
        ("quantize", [[0, 0, 0], [0, np.inf, 0]], [0, 0, 0], "step 1, dimension 1: inf is not a finite number"),
        ("dequantize", [[0, 0, 0]], [0, np.nan, 0], "start must be 3 finite numbers"),
        ("dequantize", [[0, 0, -1]], [0, 0, 0], "step 0, dimension 2: cell -1 is outside"),
        ("dequantize", [[9999, 0, 0]], [0, 0, 0], "step 0, dimension 0: cell 9999 is outside"),
        ("dequantize", [[0.0, 0, 0]], [0, 0, 0], "expected integer cells"),
    ],
)
def test_input_is_refused(method, values, start, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        getattr(wb.Quantizer.fit(WALK, order=1), method)(values, start)


@pytest.mark.parametrize(("horizon", "order"), [(1, 0), (7, 0), (7, 1), (50, 0)])
def test_fast_equals_a_direct_cosine_transform(horizon, order):
    fast = wb.FastQuantizer.fit(WALK, horizon=horizon, order=order)
    low, high, cosines = WALK.min((0, 1)), WALK.max((0, 1)), np.array(naive.action_cosines(horizon))
    zero = fast.quantize([(low + high) / 2] * horizon, (low + high) / 2)
    for first in range(1, 40):
        chunk, start = np.pad(WALK[2], ((0, 50), (0, 0)), "edge")[first : first + horizon], WALK[2, first - 1]
        origin = start if order else (low + high) / 2
        expected = np.rint(10 * cosines @ ((chunk - origin) * 2 / (high - low)))
        cells = fast.quantize(chunk, start)
        assert (cells - zero).ravel().tolist() == expected.ravel().tolist()
        assert fast.dequantize(cells, start) == pytest.approx(cosines.T @ expected / 10 * (high - low) / 2 + origin)


def test_fast_never_clamps_or_decodes_to_zeros_in_silence():
    fast = wb.FastQuantizer.fit(WALK, horizon=4)
    with pytest.raises(ValueError, match="frequency 0, dimension 1 .* beyond the fitted range"):
        fast.quantize([[0, 1e6, 0]] * 4)
    with pytest.warns(UserWarning, match="1 of 12 cells were clipped"):
        fast.quantize([[0, 1e6, 0]] * 4, on_overflow="clip")
    with pytest.raises(ValueError, match="has 3 steps, but FAST takes exactly 4"):
        fast.quantize(WALK[0, :3])
    for n_cells in (9, 13):
        with pytest.raises(ValueError, match=f"has {n_cells} coefficients, but a chunk has 4 × 3"):
            fast.dequantize(np.zeros((n_cells, 1), int))
    with pytest.raises(ValueError, match="scale=100000 needs more than 65,536 levels"):
        wb.FastQuantizer.fit(WALK, scale=100_000)


@pytest.mark.parametrize("scheme", ["set_bpe", "tube", "fast"])
@pytest.mark.parametrize("needs_start", [True, False])
def test_chunks_are_quantized_alike_together_and_alone(scheme, needs_start):
    settings = {"order": int(needs_start)} if scheme == "fast" else {"needs_start": needs_start}
    quantizer = wb.make_trainer(WALK[:2], scheme, horizon=7, **settings).tokenizer().quantizer
    together = list(quantizer.quantize_episodes(WALK * 1.5, overlap=3))
    assert len(together) > 50
    for chunk, cells, is_clipped in together:
        alone = quantizer.to_cells(chunk.actions.copy(), chunk.start.copy())
        assert np.array_equal(cells, alone[0]) and np.array_equal(is_clipped, alone[1])
