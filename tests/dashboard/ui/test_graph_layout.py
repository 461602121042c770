import numpy as np
import pytest

from dashboard.ui.figures.graph_layout import Link, Size, lay_out

LABEL = Size(60, 18)


def points_of(curve):
    """By De Casteljau's construction."""
    for at in range(0, len(curve) - 1, 3):
        for share in np.linspace(0, 1, 25):
            points = np.array(curve[at : at + 4])
            while len(points) > 1:
                points = points[:-1] * (1 - share) + points[1:] * share
            yield points[0]


@pytest.mark.parametrize("seed", range(6))
def test_no_arrow_or_label_lies_behind_a_box_and_the_main_path_runs_straight_down(seed):
    random, count = np.random.default_rng(seed), 4 + 3 * seed
    boxes = {box: Size(random.integers(150, 220), random.integers(40, 90)) for box in range(count)}
    main = {(box, box + 1) for box in range(count - 1)}
    others = {(int(one), int(other)) for one, other in random.integers(1, count - 1, (count, 2))} - main
    links = [Link(*ends, 1000) for ends in main] + [Link(*ends, int(random.integers(1, 99))) for ends in others]
    layout = lay_out(boxes, links, LABEL, start=0)

    centres, halves = np.array([layout.boxes[box] for box in boxes]), np.array(list(boxes.values())) / 2
    assert np.ptp(centres[:, 0]) < 1 and (np.diff(centres[:, 1]) > 0).all()
    for link, arrow in zip(links, layout.arrows, strict=True):
        assert not any((np.abs(point - centres) < halves - 2).all(axis=1).any() for point in points_of(arrow.curve))
        for point, box in ((arrow.curve[0], link.source), (arrow.tip, link.target)):
            assert (np.abs(point - centres[box]) < halves[box] + 3).all()
        if link.source != link.target:
            assert not (np.abs(arrow.label - centres) < halves + np.array(LABEL) / 2 - 1).all(axis=1).any()
