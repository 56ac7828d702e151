"""What a new model takes from the one that it starts from."""

from collections.abc import Sequence

from birdfuse.errors import DataError
from birdfuse.models import Channel, Manifest, Model
from birdfuse.recipes import ChannelRecipe, Recipe
from birdfuse.training.material import Material
from birdfuse.training.networks import Networks
from birdfuse.training.targets import Classes


def classes_of(manifest: Manifest) -> Classes:
    return Classes(tuple(species.scientific_name for species in manifest.species), manifest.hidden_classes)


def shared_channels(parent: Manifest, recipe: Recipe, channels: Sequence[Channel]) -> list[str]:
    """Name the channels whose SFIM in `parent` has the same layers and saw the same kind of image."""
    if (parent.recipe.network, parent.recipe.rate_hz) != (recipe.network, recipe.rate_hz):
        return []
    return [channel.plugin for channel in channels if any(map(channel.draws_like, parent.channels))]


def inherit(networks: Networks, classes: Classes, parent: Model, names: Sequence[str]) -> None:
    """Copy these SFIMs' weights, and their classifiers' columns for the classes that both models have."""
    old_networks, old_columns = Networks.load(parent), classes_of(parent.manifest).columns
    common = [name for name in classes.columns if name in old_columns]
    for name in names:
        *trunk, old_kernel, old_bias = old_networks.sfims[name].get_weights()
        *_, kernel, bias = networks.sfims[name].get_weights()
        for new, old in ((kernel.T, old_kernel.T), (bias, old_bias)):
            new[classes.find(common)] = old[[old_columns[each] for each in common]]
        networks.sfims[name].set_weights([*trunk, kernel, bias])


def extended_recipe(parent: Manifest, plugins: Sequence[str], wanted: Recipe) -> Recipe:
    """Return the parent's recipe with more channels. `wanted` may set their parameters, and how they are fitted."""
    old = {channel.plugin for channel in parent.channels}
    if repeated := old.intersection(plugins):
        raise DataError(f"the model already has the channel {', '.join(sorted(repeated))}")
    given = {channel.plugin: channel for channel in wanted.channels}
    channels = [ChannelRecipe(plugin=channel.plugin, parameters=channel.parameters) for channel in parent.channels]
    channels += [given.get(name) or ChannelRecipe.model_construct(plugin=name) for name in dict.fromkeys(plugins)]
    fitting = wanted.fitting.model_copy(update={"loss": parent.recipe.fitting.loss})
    return parent.recipe.model_copy(
        update={"channels": tuple(channels), "fitting": fitting, "augmentation": wanted.augmentation}
    )


def check_same_species(parent: Manifest, material: Material) -> None:
    """Frozen SFIMs cannot learn a species, and a new head would forget one that it is not shown."""
    if differing := set(classes_of(parent).reported) ^ {species.scientific_name for species in material.species}:
        raise DataError(
            f"to add a channel, the data needs the model's species; these differ: {', '.join(sorted(differing))}"
        )
