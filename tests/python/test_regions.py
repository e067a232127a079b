"""Regions around generators, which run in turns with the code that takes their items."""

import asyncio
from contextlib import contextmanager

import hwpmu
import pytest
from workloads import fault_pages

# The interpreter's own faults.
SLACK = 200


@pytest.fixture
def p(live):
    profile = hwpmu.profile("page-faults", period=1, flat=True)
    yield profile
    profile.close()


def assert_faults(p, expected):
    p.stop()
    found = {row.symbol: row.samples for row in p.regions()}
    assert all(0 <= found[name] - pages < SLACK for name, pages in expected.items()), found


def test_a_decorated_generator_has_its_own_work_alone(p):
    @p.region("load")
    def batches(pages):
        try:
            while pages:
                fault_pages(pages)
                pages = yield pages
        except KeyError:
            fault_pages(250)
        return "done"

    generator = batches(300)
    assert next(generator) == 300
    fault_pages(1000)
    assert generator.send(400) == 400
    with pytest.raises(StopIteration, match="done"):
        generator.throw(KeyError())
    assert_faults(p, {"load": 950})


def test_a_decorated_async_generator_has_its_own_work_alone(p):
    @p.region("load")
    async def batches():
        for pages in (300, 400):
            await asyncio.sleep(0)
            fault_pages(pages)
            yield pages

    async def take():
        return [fault_pages(1000) and pages async for pages in batches()]

    assert asyncio.run(take()) == [300, 400]
    assert_faults(p, {"load": 700})


def test_an_unfinished_async_generator_is_closed_once(p, caplog):
    cleaned = []

    @p.region("load")
    async def batches():
        try:
            yield 1
        finally:
            await asyncio.sleep(0)
            cleaned.append(True)

    async def take_one(generator):
        return await anext(generator)

    unfinished = batches()
    assert asyncio.run(take_one(unfinished)) == 1
    assert (cleaned, caplog.text) == ([True], "")


def test_a_region_can_be_part_of_a_context_manager(p):
    @contextmanager
    def phase():
        with p.region("phase"):
            yield

    with phase():
        fault_pages(500)
    fault_pages(1000)
    assert_faults(p, {"phase": 500})


def test_regions_that_overlap_each_end_their_own(p):
    first, second = p.region("first"), p.region("second")
    first.__enter__()
    with second:
        fault_pages(300)
        first.__exit__(None, None, None)
        fault_pages(600)
    assert_faults(p, {"first/second": 300, "second": 600})
