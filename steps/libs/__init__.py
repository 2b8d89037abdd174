"""What only the recipe needs. It is not in the wheel."""
