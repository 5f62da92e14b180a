import os
import time


async def test_indexes_that_no_bot_has_used_for_a_month_go_and_nothing_else_does(open_bot, write_bot, tmp_path):
    cache = tmp_path / "cache"

    async def start(folder):
        before = set(cache.glob("*"))
        await open_bot(folder, cache_dir=cache)
        return set(cache.glob("knowledge-*")) - before

    used, unused, new = (write_bot(articles={"lamps.md": f"# Lamps\n\nThey cost ${n}."}) for n in range(3))
    [vectors] = (file for file in await start(used) if file.suffix == ".vectors")
    stale = await start(unused)
    (cache / "knowledge-base.md").write_text("Mine.")
    for file in cache.iterdir():
        os.utime(file, (time.time() - 31 * 86400,) * 2)

    await start(used)
    await start(new)
    assert stale and not any(file.exists() for file in stale)
    assert vectors.exists() and (cache / "knowledge-base.md").exists()
