"""What differs between networks: the encoder, the builder, the fast form and the explanation."""

from crepe_kim.training.architectures.base import Architecture
from crepe_kim.training.architectures.crepe import Crepe
from crepe_kim.training.architectures.kim import Kim
from crepe_kim.training.architectures.own import OwnNetwork

ARCHITECTURES: dict[str, Architecture] = {"kim": Kim(), "crepe": Crepe()}

__all__ = ["ARCHITECTURES", "Architecture", "OwnNetwork"]
