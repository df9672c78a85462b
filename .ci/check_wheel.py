"""Build the wheel, install it alone outside the checkout, and use it there."""

import json
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
EXTRAS_ONLY = {"torch", "dask", "distributed", "fastapi", "uvicorn", "xgboost-cpu", "optuna", "statsforecast"}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def run(*command: object, check: bool = True) -> subprocess.CompletedProcess[str]:
            done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
            if check and done.returncode:
                sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
            return done

        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
        venv.create(folder / "env")
        pip = (sys.executable, "-m", "pip", "--python", folder / "env/bin/python")
        run(*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", *folder.glob("paxcast-*.whl"))
        installed = {package["name"].lower() for package in json.loads(run(*pip, "list", "--format", "json").stdout)}
        assert not installed & EXTRAS_ONLY, installed & EXTRAS_ONLY
        paxcast = folder / "env/bin/paxcast"
        assert Path(json.loads(run(paxcast, "demo", "--json").stdout)["report"]).stat().st_size > 1e6
        refused = run(paxcast, "forecast", "paxcast-demo/flows.parquet", "--model", "lstm", check=False)
        assert "pip install '.[neural]'" in refused.stderr, refused.stderr
    print("The wheel installs alone and runs the demo.")


if __name__ == "__main__":
    main()
