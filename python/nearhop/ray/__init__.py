"""Build, serve and join sharded indexes on a Ray cluster: `pip install 'nearhop[ray]'`.

Ray does the scheduling, the retries and the transport. An index's folder must have the same path on every node.
"""

from importlib.util import find_spec

if find_spec("ray") is None:
    raise ModuleNotFoundError("nearhop.ray needs Ray: pip install 'nearhop[ray]'", name="ray")

from nearhop.ray._build import build
from nearhop.ray._cluster import init
from nearhop.ray._serve import Server, serve

__all__ = ["Server", "build", "init", "serve"]
