"""The accuracy reported for a scored file that holds the response. Expected values come from statsmodels."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

import regkit
from regkit.models.prediction.accuracy import measure_accuracy
from regkit.models.prediction.scoring import score_file
from regkit.tables import Compute, prepare
from tests.pages.page import simulate_data

FRAME = simulate_data(120, 2, 2).eval("y = exp(y / 3)")
TRAINING_ROWS, NEW_ROWS = FRAME[:70], FRAME[70:]


def score_frame(model, frame):
    return score_file(model.predictor, frame.to_csv(index=False).encode(), 0.8)


@pytest.mark.parametrize("is_logged", [False, True])
def test_accuracy_is_in_the_units_of_the_response(is_logged):
    peer = smf.ols("np.log(y) ~ x0" if is_logged else "y ~ x0", TRAINING_ROWS).fit()
    expected = peer.get_prediction(NEW_ROWS).summary_frame(0.2)
    if is_logged:
        expected = np.exp(expected).assign(mean=np.exp(expected["mean"]) * np.exp(peer.resid).mean())
    responses = NEW_ROWS["y"].to_numpy()
    mean_squared_error = np.mean((responses - expected["mean"].to_numpy()) ** 2)
    scored = score_frame(regkit.ols("log(y) ~ x0" if is_logged else "y ~ x0", TRAINING_ROWS), NEW_ROWS)
    accuracy, bounds = scored.summary.accuracy, scored.frame().filter(like="pi_").to_numpy().T
    assert accuracy.rmse == pytest.approx(mean_squared_error**0.5)
    assert accuracy.r2 == pytest.approx(1 - mean_squared_error / responses.var())
    assert accuracy.coverage == np.mean((bounds[0] <= responses) & (responses <= bounds[1]))
    assert scored.frame().columns[3] == ("median" if is_logged else "prediction")
    assert ("on the log scale" in " ".join(map(str, scored.findings()))) == is_logged


def test_rows_without_a_response_are_not_counted():
    model = regkit.ols("y ~ x0", TRAINING_ROWS)
    assert score_frame(model, NEW_ROWS.assign(y=NEW_ROWS["y"][:5])).summary.accuracy.row_count == 5
    assert "RMSE" not in " ".join(map(str, score_frame(model, NEW_ROWS[["x0", "x1"]]).findings()))


def test_a_computed_response_is_replayed():
    table = prepare(regkit.read_table(TRAINING_ROWS.to_csv(index=False).encode()), [Compute("z", "2 * y")])
    errors = NEW_ROWS["y"] - smf.ols("y ~ x0", TRAINING_ROWS).fit().predict(NEW_ROWS)
    accuracy = score_frame(regkit.ols("z ~ x0", table), NEW_ROWS).summary.accuracy
    assert accuracy.rmse == pytest.approx(2 * np.mean(errors**2) ** 0.5)


def test_blocks_merge():
    model = regkit.ols("y ~ x0", TRAINING_ROWS)
    whole, first, second = (
        measure_accuracy(model.predictor, rows, model.predict(rows))
        for rows in (NEW_ROWS, NEW_ROWS[:7], NEW_ROWS[7:])
    )
    assert vars(first + second) == pytest.approx(vars(whole))
