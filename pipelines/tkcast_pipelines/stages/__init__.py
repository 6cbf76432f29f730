"""The stages of dvc.yaml: plain functions from files and params to files."""
