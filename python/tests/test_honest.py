"""Functions with features that steps could pass over, against their closed forms."""

import numpy as np

import itoflow


def test_an_opaque_pulse():
    final = itoflow.solve(lambda t, x: 50.0 * (t > 0.6) * (t < 0.62) - x, 1, start=[[1.0]], opaque=True).final
    np.testing.assert_allclose(final, np.exp(-1) + 50 * (np.exp(-0.38) - np.exp(-0.4)), rtol=0, atol=1e-5)


def test_an_opaque_state_that_dips_and_regrows():
    final = itoflow.solve(lambda t, x: (t - 12) * x, 24, start=[[1.0]], opaque=True).final
    np.testing.assert_allclose(final, 1, rtol=0, atol=1e-4)


def test_a_traced_infusion():
    final = itoflow.solve(lambda t, x: 200 * (t % 12 < 0.5) + 0 * x, 168, start=[0.0]).final
    np.testing.assert_allclose(final, 14 * 100, rtol=0, atol=1e-4)


def test_a_traced_table():
    days = np.arange(366.0)
    rain = np.zeros(366)
    rain[[100, 200, 290]] = 12, 30, 8
    final = itoflow.solve(lambda t, x: np.interp(t, days, rain) - 0.01 * x, 365, start=[10.0]).final
    # Each day's rain is a triangle, two days wide.
    triangle = (np.sinh(0.005) / 0.005) ** 2
    right = 10 * np.exp(-3.65) + triangle * rain @ np.exp(-0.01 * (365 - days))
    np.testing.assert_allclose(final, right, rtol=0, atol=1e-5)


def test_a_figure_keeps_the_pulse_that_the_run_found():
    sol = itoflow.solve("dx = 10*(t > 41.1)*(t < 41.2)*dt + 0.01*dW; start x = 0", 100)
    means = sol._analysis.redraw().statistics()[:, itoflow._native.statistic_names().index("mean")]
    np.testing.assert_allclose([sol.final.mean(), means[-1]], 1, atol=0.02)
