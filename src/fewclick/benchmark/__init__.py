"""Published protocols and ablations: simulate clicks, train, and score every point."""

from fewclick.benchmark.ablations import ABLATIONS
from fewclick.benchmark.protocols import Protocol, folder, s3dis, scannet
from fewclick.benchmark.results import Outcome, Row, summarise
from fewclick.benchmark.study import Study

__all__ = ["ABLATIONS", "Outcome", "Protocol", "Row", "Study", "folder", "s3dis", "scannet", "summarise"]
