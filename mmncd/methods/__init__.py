"""One file per training objective."""

from mmncd.methods.comex import ComEx
from mmncd.methods.dtc import DTC
from mmncd.methods.dualrank import DualRank
from mmncd.methods.frozen import FrozenDiscoverer
from mmncd.methods.gcd import GCD
from mmncd.methods.joint import Joint
from mmncd.methods.kcl import KCL
from mmncd.methods.kmeans import KMeans
from mmncd.methods.mcl import MCL
from mmncd.methods.ncl import NCL
from mmncd.methods.openmix import OpenMix
from mmncd.methods.pairwise import Pairwise
from mmncd.methods.rkd import RKD
from mmncd.methods.rotation import Rotation
from mmncd.methods.rs import RS, RSPlus
from mmncd.methods.selex import SelEx
from mmncd.methods.simgcd import SimGCD
from mmncd.methods.similarity import Similarity
from mmncd.methods.supervised import Supervised
from mmncd.methods.uno import UNO, GeneralisedUNO
from mmncd.methods.uno_v1 import UNOv1

__all__ = [
    "DTC",
    "GCD",
    "KCL",
    "MCL",
    "NCL",
    "RKD",
    "RS",
    "UNO",
    "ComEx",
    "DualRank",
    "FrozenDiscoverer",
    "GeneralisedUNO",
    "Joint",
    "KMeans",
    "OpenMix",
    "Pairwise",
    "RSPlus",
    "Rotation",
    "SelEx",
    "SimGCD",
    "Similarity",
    "Supervised",
    "UNOv1",
]
