"""One short script per DVC stage. They come with the package, and `dvc.yaml` runs each by `mrid.stage`."""
