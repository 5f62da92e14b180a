import re


async def launcher_of(api):
    return "/" + re.search(r"static/\S+/launcher\.js", (await api.get("/widget.js")).text)[0]


async def test_a_browser_keeps_the_widgets_files_and_asks_again_only_for_the_tag(open_api):
    api = await open_api()
    tag, file = await api.get("/widget.js"), await api.get(await launcher_of(api))
    assert (tag.headers["cache-control"], file.headers["content-encoding"]) == ("no-cache", "gzip")
    assert "immutable" in file.headers["cache-control"] and "mountWidget" in file.text
    assert (await api.get("/widget.js", headers={"If-None-Match": tag.headers["etag"]})).status_code == 304


async def test_a_file_under_another_version_or_none_is_served_but_not_kept(open_api):
    api, allowing = await open_api(), await open_api(origins=("https://shop.example",))
    for path in (await launcher_of(allowing), "/static/chat/launcher.js"):
        file = await api.get(path, headers={"Accept-Encoding": "identity"})
        assert (file.headers["cache-control"], b"mountWidget" in file.content) == ("no-cache", True)
    assert (await api.get("/static/chat/missing.js")).json()["error"]["code"] == "not_found"
