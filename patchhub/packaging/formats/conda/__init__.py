"""conda recipes: `meta.yaml` for conda-build, and `recipe.yaml` for rattler-build."""
