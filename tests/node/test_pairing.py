import struct

import pytest

from depthsight.io.bags.file import IMAGE, Message
from depthsight.node.pairing import LivePairs


def paired(arrivals):
    """Of topics and their stamps in milliseconds, the stamps of each pair."""
    pairs, found = LivePairs("c", "d"), []
    for topic, time in arrivals:
        data = struct.pack("<4BII", 0, 1, 0, 0, *divmod(10**10 + time * 10**6, 10**9))
        if pair := pairs.add(Message(topic, IMAGE, data, False, 0)):
            found.append(tuple(message.stamp_ns // 10**6 - 10**4 for message in pair))
    return found


def streams(period, offset=0, delay=0, count=30):
    times = range(0, count * period, period)
    events = [(x, "c", x) for x in times] + [(x + offset + delay, "d", x + offset) for x in times]
    return [event[1:] for event in sorted(events)]


@pytest.mark.parametrize(("period", "offset"), [(33, 0), (11, 0), (33, 7), (33, -7), (100, 40)])
@pytest.mark.parametrize("delay", [0, 120, -120])
def test_each_image_finds_its_own_partner_however_late(period, offset, delay):
    pairs = paired(streams(period, offset, delay))
    assert pairs[-25:] == [(x * period, x * period + offset) for x in range(5, 30)]


def test_a_neighbour_never_stands_in_for_a_lost_image():
    arrivals = [x for x in streams(11) if x not in (("d", 110), ("c", 121))]
    assert paired(arrivals) == [(x, x) for x in range(0, 330, 11) if x not in (110, 121)]


def test_repeated_stamps_are_dropped_and_a_loop_starts_anew():
    once = streams(33)
    assert paired(once + once[-4:] + once) == paired(once) * 2
