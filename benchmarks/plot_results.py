"""Draw docs/results.svg from the first table of docs/results.md."""

import math
import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
ROW = re.compile(r"^\| ([^|]+) \| ([\d.]+)[^|]* \| ([\d.]+) \|", re.M)


def x(yardsticks):
    return round(60 + 620 * math.log(yardsticks / 0.25) / math.log(50 / 0.25))


def y(miou):
    return round(330 - 310 * (miou - 48) / 18)


def text(left, top, words, anchor="middle", colour="#333"):
    return f'<text x="{left}" y="{top}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def parts(rows):
    yield '<rect width="730" height="380" fill="white"/>'
    for tick in (0.5, 1, 2, 5, 10, 20):
        yield f'<path d="M{x(tick)} 20V330" stroke="#ddd"/>' + text(x(tick), 348, tick)
    for tick in range(50, 66, 5):
        yield f'<path d="M60 {y(tick)}H680" stroke="#ddd"/>' + text(52, y(tick) + 4, tick, "end")
    yield text(370, 370, "yardsticks a frame")
    yield text(30, 22, "mIoU")
    for name, miou, time in rows:
        colour = "#0a62c9" if name.startswith("`") else "#a04a00"
        left, top = x(float(time)), y(float(miou))
        yield f'<circle cx="{left}" cy="{top}" r="5" fill="{colour}"/>'
        yield text(left + 7, top + 14, name.replace("`", ""), "start", colour)


if __name__ == "__main__":
    table = (DOCS / "results.md").read_text("utf-8").split("\n## ")[1]
    body = "\n".join(parts(ROW.findall(table)))
    frame = 'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 730 380"'
    svg = f'<svg {frame} font-family="sans-serif" font-size="13">\n{body}\n</svg>\n'
    (DOCS / "results.svg").write_text(svg, "utf-8")
