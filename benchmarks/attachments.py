"""The time and memory that taking a file costs, and how long the server's event loop is kept waiting meanwhile.

python -m benchmarks.attachments

It reads memory from /proc, so it needs Linux.
"""

import asyncio
import contextlib
import os
import re
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from pillow_heif import register_heif_opener
from reportlab.pdfgen.canvas import Canvas

from tests.support.files import saved
from threadkeep import Bot, ScriptedModel, Settings

TICK = 0.01


def photo():
    """Twelve megapixels of soft shapes and a sensor's noise, which compress about as a camera's picture does."""
    random = np.random.default_rng(1)
    shapes = Image.fromarray(random.integers(0, 256, (48, 64, 3), np.uint8)).resize((4032, 3024))
    noise = random.integers(-7, 8, (3024, 4032, 1), np.int16)
    return Image.fromarray((np.asarray(shapes) + noise).clip(0, 255).astype(np.uint8))


def document(pages):
    canvas = Canvas(None)
    for page in range(pages):
        for line in range(40):
            canvas.drawString(72, 760 - 16 * line, f"This is line {line} of page {page}, in a long and dull lease.")
        canvas.showPage()
    return canvas.getpdfdata()


def readers_megabytes():
    """The sum of the peaks of the processes that are reading a file now."""
    total = 0
    with contextlib.suppress(OSError):
        for pid in (pid for it in Path("/proc/self/task").glob("*/children") for pid in it.read_text().split()):
            if b"threadkeep.attachments" in Path(f"/proc/{pid}/cmdline").read_bytes():
                total += sum(map(int, re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())))
    return total / 1000


async def measure(bot, name, data, count):
    chats = [await bot.start(f"user {number}") for number in range(count)]
    before, peak, pause = os.times(), 0, 0
    taking = asyncio.gather(*(chat.attach(data, name) for chat in chats))
    while not taking.done():
        peak, started = max(peak, readers_megabytes()), time.monotonic()
        await asyncio.sleep(TICK)
        pause = max(pause, time.monotonic() - started - TICK)
    after = os.times()
    cpu = sum(after[2:4]) - sum(before[2:4])
    print(
        f"{count} × {name} ({len(data) / 1e6:.1f} MB, stored as {taking.result()[0].size / 1e6:.2f}): {cpu:.2f} s of "
        f"CPU, {after.elapsed - before.elapsed:.2f} s in all, {peak:.0f} MB, longest pause {1000 * pause:.0f} ms"
    )


async def main():
    register_heif_opener()
    image = photo()
    jpeg = saved(image, "JPEG", quality=92)
    heic = saved(image, "HEIF", quality=50, enc_params={"preset": "ultrafast"})
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bot.toml").write_text('name = "Plain"\n[memory]\nstrategy = "window"')
        async with Bot(folder, model=ScriptedModel(), settings=Settings(store=f"sqlite:///{folder}/store.db")) as bot:
            for count in (1, 10):
                await measure(bot, "photo.jpg", jpeg, count)
                await measure(bot, "photo.heic", heic, count)
            for pages in (1, 100):
                await measure(bot, f"{pages}-pages.pdf", document(pages), 1)


if __name__ == "__main__":
    asyncio.run(main())
