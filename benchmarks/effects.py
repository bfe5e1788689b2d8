"""Compare the CPU time of average slopes with that of R's marginaleffects, on an existing fit.

Run from the project's root: python -m benchmarks.effects
"""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import regkit
from benchmarks.measure import format_duration, print_table

ROW_COUNT = 100_000
FORMULA = "y ~ poly(a, 2) * arm + b * c + log(d)"
R_CODE = f"""
data <- read.csv("data.csv", stringsAsFactors = TRUE)
fit <- lm({FORMULA}, data)
library(marginaleffects)
seconds <- system.time(slopes <- avg_slopes(fit, variables = c("a", "b", "c", "d")))
cat(sum(seconds[1:2]), slopes$estimate, slopes$std.error)
"""


def main() -> None:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 3, (ROW_COUNT, 4)), columns=list("abcd"))
    frame["arm"] = rng.choice(list("pqrs"), ROW_COUNT)
    frame["y"] = frame.eval("a**2 + b * c + d") + rng.normal(size=ROW_COUNT)
    fit, durations = regkit.ols(FORMULA, frame), []
    for _run in range(3):
        start = time.process_time()
        slopes = fit.estimate_slopes()
        durations.append(time.process_time() - start)
    with tempfile.TemporaryDirectory() as directory:
        frame.to_csv(Path(directory, "data.csv"), index=False)
        output = subprocess.check_output(["Rscript", "-"], input=R_CODE, cwd=directory, text=True)
    peer_duration, *expected = map(float, output.split())
    np.testing.assert_allclose(slopes[["estimate", "std_error"]].to_numpy().T.ravel(), expected, rtol=1e-2)
    times = [format_duration(min(durations)), format_duration(peer_duration)]
    print_table(
        ["Task", "regkit", "marginaleffects", "Ratio"],
        [[f"4 average slopes, {ROW_COUNT:,} rows", *times, f"{peer_duration / min(durations):.0f}×"]],
    )


if __name__ == "__main__":
    main()
