"""Recipes: everything that decides how a model is built and fed."""

from birdfuse.recipes.loading import load_recipe
from birdfuse.recipes.records import ChannelRecipe, Recipe

__all__ = ["ChannelRecipe", "Recipe", "load_recipe"]
