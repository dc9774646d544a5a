"""How well `add` tells copies from different pages, and wrong labels from right ones, on real scans.

python benchmarks/copies.py PAGES.csv...
"""

import io
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from idiograph.datasets.intake import inspecting
from idiograph.io.scans import read_scan
from idiograph.preprocessing import near_duplicates
from idiograph.preprocessing.ink import extract_ink
from idiograph.utils import environment
from idiograph.utils.errors import PageError
from idiograph.utils.files import content_id

COPIED_PAGES = 12


def scaled(image, factor):
    return image.resize((round(image.width * factor), round(image.height * factor)), Image.LANCZOS)


COPIES = {
    "JPEG 30": lambda image: (image, "JPEG", 30),
    "WebP 50": lambda image: (image, "WEBP", 50),
    "half size, JPEG 75": lambda image: (scaled(image, 0.5), "JPEG", 75),
    "130%, JPEG 75": lambda image: (scaled(image, 1.3), "JPEG", 75),
    "inverted": lambda image: (ImageOps.invert(image), "BMP", 0),
    "wider margin": lambda image: (ImageOps.expand(image, 90, int(np.median(image))), "BMP", 0),
    "turned 1 degree": lambda image: (image.rotate(1, Image.BILINEAR, True, fillcolor=255), "BMP", 0),
}


def copy_of(content, make):
    image, form, quality = make(Image.fromarray(read_scan(content)))
    image.save(file := io.BytesIO(), form, quality=quality)
    return file.getvalue()


def signatures(content):
    mask = extract_ink(read_scan(content)).mask
    return {
        "page": content_id(content),
        "layout": near_duplicates.layout(mask).hex(),
        "style": near_duplicates.style(mask).hex(),
    }


def measure(manifest):
    listed = pd.read_csv(manifest, dtype=str)
    contents = [(manifest.parent / path).read_bytes() for path in listed["path"]]
    pages = pd.DataFrame(map(signatures, contents)).assign(
        name=listed["path"], writer=listed["writer"], content=contents
    )
    alarms = inspecting.copies(pages[:0], pages, lambda page: page.content)
    print(f"{manifest}: {len(pages)} pages; called copies: {[(a.name, b.name) for a, b in alarms]}")

    found = Counter()
    for content in pages["content"].sample(COPIED_PAGES, random_state=0):
        for kind, make in COPIES.items():
            try:
                copy = pd.DataFrame([signatures(made := copy_of(content, make)) | {"content": made}])
            except PageError:
                found["refused as unreadable"] += 1
            else:
                found[kind] += len(inspecting.copies(pages, copy, lambda page: page.content))
    print(f"  copies found, of {COPIED_PAGES}: {dict(found)}")

    judged = pages["page"][pages["writer"].duplicated(keep=False)]
    rng, caught = np.random.default_rng(0), []
    for place in pages.index:
        wrong = pages.copy()
        wrong.loc[place, "writer"] = rng.choice(pages["writer"][pages["writer"] != pages["writer"][place]])
        caught.append(len(inspecting.suspect_labels(wrong, pages["page"][[place]])))
    print(f"  right labels flagged: {len(inspecting.suspect_labels(pages, judged))} of {len(judged)}")
    print(f"  wrong labels flagged: {sum(caught)} of {len(caught)}")


if __name__ == "__main__":
    environment.prepare()
    for name in sys.argv[1:]:
        measure(Path(name))
