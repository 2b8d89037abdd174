"""Selection, versions and loading of the models."""
