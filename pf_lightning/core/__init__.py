"""The words that every other part uses: a meal, a food's name, the memory, errors."""
