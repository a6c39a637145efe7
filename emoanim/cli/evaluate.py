"""`emoanim evaluate`: its flags, and what it runs."""

import argparse
import logging
from pathlib import Path

from emoanim.dataset.manifest import SPLITS, check_present
from emoanim.errors import RunError, needs_extra
from emoanim.inference import lookup
from emoanim.inference.onnx_face import is_onnx


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "models",
        metavar="MODEL",
        nargs="+",
        help="default, causal, whisper, a workdir, checkpoint, exported folder, .onnx file or "
        "folder of curves",
    )
    add("--data", metavar="DATASET", required=True)
    add("-o", "--output", metavar="DIR", type=Path, help="for the table, JSON and HTML report")
    add("--split", choices=SPLITS, help="default: the first of test, validation and train")
    add(
        "--speakers",
        choices=("auto", "new", "all"),
        default="auto",
        help="new leaves out those who were trained on, and auto does if enough others remain",
    )
    add("--words", metavar="CSV", type=Path, help="word times, for lip closure")
    add("--every-checkpoint", action="store_true", help="score all of each workdir's checkpoints")
    add("--no-video", action="store_true", help="render nothing, which is quicker")
    add(
        "--landmarker",
        metavar="FILE",
        type=Path,
        help="MediaPipe's model, to recognise rendered emotions",
    )
    gate = parser.add_argument_group("exit with 1 unless every model")
    about = "meets this, such as 'lip_sync>=0.7'; may be given several times"
    gate.add_argument("--require", metavar="TEST", action="append", default=[], help=about)
    gate.add_argument(
        "--baseline", metavar="MODEL", help="is in no metric worse than this, beyond a margin"
    )
    gate.add_argument(
        "--metrics",
        metavar="A,B",
        action="extend",
        type=lambda text: text.replace(",", " ").split(),
        default=[],
        help="compares only these with the baseline",
    )
    gate.add_argument(
        "--margin",
        metavar="METRIC=SIZE",
        action="append",
        type=_margin,
        default=[],
        help="how much worse is allowed, such as lip_sync=0.01; may be given several times",
    )


def _margin(text: str) -> tuple[str, float]:
    metric, _, size = text.partition("=")
    try:
        return metric.strip(), float(size)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} should look like lip_sync=0.01") from None


def run(args: argparse.Namespace) -> None:
    check_present(args.data)
    for model in args.models:
        if not (is_onnx(model) or lookup.is_other_folder(model)):
            lookup.locate(model)
    with needs_extra("train"):
        from emoanim.evaluation import evaluate

    results = evaluate(
        args.models,
        args.data,
        args.output,
        split=args.split,
        speakers=args.speakers,
        words=args.words,
        every_checkpoint=args.every_checkpoint,
        video=not args.no_video and args.output is not None,
        landmarker=args.landmarker,
        require=args.require,
        baseline=args.baseline,
        metrics=args.metrics,
        margins=dict(args.margin),
    )
    print(results)
    if args.output:
        logging.getLogger(__name__).info("wrote %s", args.output / "report.html")
    if results.failures:
        raise RunError("; ".join(results.failures))
