"""`ecgwin manifold`: embed recordings by Laplacian eigenmaps."""

import argparse
from pathlib import Path

from ecgwin.cli.explore_inputs import InputLoader, add_file_arguments, add_group_argument, print_pseudonyms
from ecgwin.core.errors import EcgError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument("paths", nargs="*", metavar="PATH", help="ts maps or ECG files; maps with one label form a group")
    add_group_argument(parser)
    add_argument("--simulated", action="store_true", help="add simulated torso maps of 16 pacing sites")
    add_file_arguments(parser)
    add_argument("--window", choices=("qrs", "all"), default="qrs", help="the QRS only (default), or every sample")
    add_argument("--average", choices=("none", "recording", "group"), default="none", help="average the beats of each")
    add_argument("--one-lead", choices=("beats", "delay"), default="beats", help="the points, given a single lead")
    add_argument("--sigma", type=float, help="the kernel's width; default: the mean distance between points")
    add_argument("--coordinates", type=int, default=3, metavar="N", help="how many to write, up to 20 (default 3)")
    add_argument("--linear", action="store_true", help="write linear PCA of the same points instead")
    add_argument("--geometry", type=Path, metavar="PTS", help="a .pts and .fac pair, for isochronal maps")
    add_argument("--sites", type=Path, metavar="PTS", help="pacing sites: a line of x y z for each file, in order")


def run(arguments: argparse.Namespace) -> int:
    from ecgwin.explore import simulated_torso, tables
    from ecgwin.explore.activation import compute_group_activation_ms
    from ecgwin.explore.electrode_maps import read_sites, read_surface
    from ecgwin.explore.manifold import compute_separation, embed_point_cloud
    from ecgwin.explore.point_cloud import AveragingMode, PoolingOptions, SingleLeadMode, build_point_cloud
    from ecgwin.explore.sources import make_names_unique
    from ecgwin.explore.waveforms import BeatWindow

    if not (arguments.paths or arguments.group or arguments.simulated):
        raise EcgError("name the files to embed, or try --simulated")
    inputs = InputLoader(arguments.rate, arguments.file_names, every_channel=True)
    surface = read_surface(arguments.geometry) if arguments.geometry else None
    ungrouped = inputs.load_files(arguments.paths)
    grouped = inputs.load_groups(arguments.group)
    sources = make_names_unique([*ungrouped, *(source for _, source in grouped)])
    members = [*((source.label or source.export_name, source) for source in ungrouped), *grouped]
    if arguments.sites:
        for source, site in zip(sources, read_sites(arguments.sites, len(sources)), strict=True):
            source.site = site
    if arguments.simulated:
        members += simulated_torso.simulate_pacing_sites()
        surface = surface or simulated_torso.build_ventricle()
    if not members:
        return 1

    cloud = build_point_cloud(
        members,
        PoolingOptions(
            BeatWindow(arguments.window), AveragingMode(arguments.average), SingleLeadMode(arguments.one_lead)
        ),
    )
    inputs.report_errors(cloud.skipped)
    activation_ms = compute_group_activation_ms(cloud, surface)
    manifold = embed_point_cloud(cloud, arguments.coordinates, arguments.sigma)
    tables.save_tables(arguments.out, tables.build_manifold_tables(manifold, arguments.linear, activation_ms))
    print(manifold.format_summary(), *manifold.notes, sep="\n")
    for name, coordinates in (("Eigenmaps", manifold.coordinates), ("Linear PCA", manifold.linear)):
        if group_separation := compute_separation(coordinates, cloud.track, cloud.track_group):
            print(f"{name}. {group_separation}")
    print_pseudonyms(sources)
    # Imported last, so that the tables are written even without Qt's libraries or a font.
    from ecgwin.ui.workspaces.explore import figure_export, figure_files, manifold_views

    state = manifold_views.ViewState(manifold_views.get_track_categories(cloud), arguments.linear)
    figures = figure_export.render_manifold(manifold, [source for _, source in members], state, surface, activation_ms)
    figure_files.save_figures(arguments.out, figures)
    return int(inputs.failed)
