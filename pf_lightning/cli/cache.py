"""Show or clear the cache of features. Other files in its folder are left alone."""

from argparse import ArgumentParser

from pf_lightning.files.cache import clear, size_limit, stored_files
from pf_lightning.files.folders import cache_root
from pf_lightning.files.terminal import counted, say


def main(arguments: list[str]) -> int:
    parser = ArgumentParser("python -m pf_lightning cache", description=__doc__)
    parser.add_argument("--clear", action="store_true", help="Delete every feature. They are computed again as needed.")
    clearing, limit = parser.parse_args(arguments).clear, size_limit()
    if clearing:
        clear()
    sizes = [size for _, size, _ in stored_files()]
    held = f"{counted(len(sizes), 'entry', 'entries')}, {sum(sizes) / 1e6:.1f} MB"
    say(f"{cache_root()} holds {held}. Its limit is {limit / 1e9:g} GB (PF_CACHE_GB)")
    return int(clearing and bool(sizes))
