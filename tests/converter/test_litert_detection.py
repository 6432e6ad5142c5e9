"""The heads of detectors in .tflite files, judged by LiteRT's interpreter and ONNX Runtime."""

import numpy as np
import pytest

from development.data_sets import Value
from support import (
    check_litert,
    f32,
    floats,
    i64,
    litert_outputs,
    parse,
    with_weights,
)


def boxes(count: int, side: float, seed: int = 0) -> Value:
    """Boxes of all sizes, of which some reach beyond a picture of this side."""
    generator = np.random.default_rng(seed)
    starts = generator.uniform(-0.2 * side, side, (count, 2))
    return f32(np.hstack([starts, starts + side * generator.uniform(0, 0.9, (count, 2)) ** 2]))


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("samples", [0, 2])
@pytest.mark.parametrize("coordinates", ["half_pixel", "output_half_pixel"])
def test_roi_align(mode: str, samples: int, coordinates: str) -> None:
    model = f"""g (float[b,3,h,w] x, float[n,4] rois, int64[n] images) => (float[n,3,2,3] y) {{
        y = RoiAlign<mode="{mode}", output_height=2, output_width=3, sampling_ratio={samples},
            spatial_scale=0.5, coordinate_transformation_mode="{coordinates}"
        >(x, rois, images) }}"""
    points = f32([[4, 4, 4, 4], [3, 5, 3, 20]])
    check_litert(
        model,
        {"x": floats(2, 3, 14, 17), "rois": boxes(20, 32), "images": i64([0, 1] * 10)},
        {"x": floats(1, 3, 5, 5), "rois": boxes(0, 8), "images": i64([])},
        {"x": floats(1, 3, 9, 1), "rois": points, "images": i64([0, 0])},
    )


@pytest.mark.parametrize("samples", [0, 4])
def test_regions_too_many_for_one_piece(samples: int) -> None:
    model = f"""g (float[1,64,30,30] x, float[90,4] rois, int64[90] images)
        => (float[90,64,7,7] y) {{
        y = RoiAlign<output_height=7, output_width=7, sampling_ratio={samples}>(x, rois, images)
    }}"""
    check_litert(
        model, {"x": floats(1, 64, 30, 30), "rois": boxes(90, 30), "images": i64([0] * 90)}
    )


@pytest.mark.parametrize("image", [-1, 2, 2**32])
def test_a_region_of_no_image_fails(image: int) -> None:
    model = """g (float[2,1,4,4] x, float[1,4] rois, int64[1] images) => (float[1,1,1,1] y) {
        y = RoiAlign<sampling_ratio=1>(x, rois, images) }"""
    feed = {"x": floats(2, 1, 4, 4), "rois": f32([[0, 0, 2, 2]]), "images": i64([image])}
    with pytest.raises(Exception, match="out of bounds"):
        litert_outputs(model, [feed])


def suppression(centred: int = 0) -> str:
    return f"""g (float[b,n,4] boxes, float[b,c,n] scores, int64[1] limit, float[1] overlap,
        float[1] least) => (int64[?,3] y) {{
        y = NonMaxSuppression<center_point_box={centred}>(boxes, scores, limit, overlap, least)
    }}"""


def settings(limit: int, overlap: float, least: float) -> dict[str, Value]:
    return {"limit": i64([limit]), "overlap": f32([overlap]), "least": f32([least])}


@pytest.mark.parametrize("centred", [0, 1])
def test_suppression_with_ties_and_flipped_corners(centred: int) -> None:
    given = np.stack([boxes(60, 10), boxes(60, 10, seed=1)[:, [2, 1, 0, 3]]])
    lists = {"boxes": np.abs(given), "scores": np.round(floats(2, 3, 60))}
    check_litert(
        suppression(centred),
        lists | settings(2**63 - 1, 0.3, -1),
        lists | settings(4, 0, 0),
        lists | settings(0, 0.5, 0),
        lists | settings(9, 1, 100),
        {"boxes": floats(1, 0, 4), "scores": floats(1, 2, 0)} | settings(9, 0.5, 0),
    )


def test_an_overlap_that_equals_the_threshold_is_kept() -> None:
    lists = {"boxes": f32([[[0, 0, 1, 2], [0, 0, 1, 1]]]), "scores": f32([[[2, 1]]])}
    feeds = [lists | settings(2, overlap, 0) for overlap in (0.5, 0.5 - 2**-25)]
    assert [len(answer["y"]) for answer in litert_outputs(suppression(), feeds)] == [2, 1] * 2


def test_boxes_that_do_not_overlap_themselves_are_kept_once() -> None:
    lists = {
        "boxes": f32([[[0, 0, 1, 1], [0, 0, 1, 1], [5, 5, 6, 6], [4, 4, 4, 9]]]),
        "scores": f32([[[0.1, 0.2, 0.3, 0.9]]]),
    }
    feeds = [lists | settings(*each, 0) for each in ((9, 0.5), (2, 0.5), (9, 1))]
    kept = [np.asarray(y["y"])[:, 2].tolist() for y in litert_outputs(suppression(), feeds)]
    assert kept == [[3, 2, 1], [3, 2], [3, 2, 1, 0]] * 2


def odd_boxes(generator: np.random.Generator, count: int) -> Value:
    """On a coarse grid, many are flat, flipped or equal. Some are huge, or no boxes at all."""
    corners = generator.integers(0, 5, (1, count, 4)) * generator.choice(
        [1, 1e18, 1e25], (1, count, 1), p=[0.7, 0.2, 0.1]
    )
    odd = generator.choice([np.nan, np.inf, -np.inf], corners.shape)
    return f32(np.where(generator.random(corners.shape) < 0.03, odd, corners))


@pytest.mark.parametrize("centred", [0, 1])
def test_suppression_of_odd_boxes(centred: int) -> None:
    generator = np.random.default_rng(centred)
    feeds = [
        {
            "boxes": odd_boxes(generator, count),
            "scores": f32(generator.choice([0, 1, 2, 3, np.inf, np.nan], (1, 2, count))),
        }
        | settings(limit, overlap, 0)
        for count in (1, 2, 7, 40, 200)
        for limit in (0, 1, 5, 1000)
        for overlap in (0, 0.25, 0.5, 1)
    ]
    check_litert(suppression(centred), *feeds)


@pytest.mark.parametrize("last", [0, -np.inf])
def test_suppression_of_odd_boxes_that_are_sorted_already(last: float) -> None:
    model = with_weights(
        """g (float[1,30,4] boxes, int64 limit, float overlap) => (int64[?,3] y) {
        y = NonMaxSuppression(boxes, scores, limit, overlap) }""",
        scores=f32([[[*range(29, 0, -1), last]]]),
    )
    generator = np.random.default_rng(0)
    feeds = [
        {"boxes": odd_boxes(generator, 30), "limit": i64(limit), "overlap": f32(overlap)}
        for limit in (0, 4, 99) * 3
        for overlap in (0, 0.3, 1)
    ]
    check_litert(model, *feeds)


def test_a_detector_of_two_stages() -> None:
    """As torchvision's: proposals pass a threshold and a suppression within a branch, are pooled
    at one of two levels, and are scattered back into their order."""

    def level(k: int, before: str, after: str) -> str:
        return f"""
        is{k} = Equal(levels, level{k})  at{k} = NonZero(is{k})  rows{k} = Reshape(at{k}, flat)
        rois{k} = Gather(rois, rows{k})  images{k} = Sub(rows{k}, rows{k})
        crops{k} = RoiAlign<output_height=2, output_width=2, sampling_ratio=2,
            spatial_scale={1 / (k + 1)}>(x, rois{k}, images{k})
        column{k} = Reshape(at{k}, column)  shape{k} = Shape(crops{k})
        places{k} = Expand(column{k}, shape{k})
        {after} = ScatterElements({before}, places{k}, crops{k})"""

    model = with_weights(
        f"""g (float[1,3,12,12] x, float[40,4] boxes, float[40] scores)
            => (float[?,4] rois, float[?,5] y)
        <float least = {{0}}, float[1] overlap = {{0.4}}, int64[1] all = {{9223372036854775807}},
         int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}}, int64[1] most = {{6}},
         int64[2] front = {{0, 1}}, int64[1] flat = {{-1}}, int64[4] column = {{-1, 1, 1, 1}},
         int64[3] crop = {{3, 2, 2}}, int64 level0 = {{0}}, int64 level1 = {{1}},
         float far = {{6}}> {{
        passes = Greater(scores, least)  good = Compress<axis=0>(boxes, passes)
        odds = Compress(scores, passes)  count = Size(odds)  is_none = Equal(count, level0)
        kept = If(is_none) <
            then_branch = a () => (int64[0] none) {{ none = Constant<value=int64[0] {{}}>() }},
            else_branch = b () => (int64[?] found) {{
                list = Unsqueeze(good, zero)  ranks = Unsqueeze(odds, front)
                triples = NonMaxSuppression(list, ranks, all, overlap)
                third = Gather<axis=1>(triples, two)  found = Squeeze(third, one) }}>
        best = Slice(kept, zero, most)  rois = Gather(good, best)
        left = Gather<axis=1>(rois, level0)  is_far = Greater(left, far)
        levels = Cast<to=7>(is_far)
        length = Shape(best)  whole = Concat<axis=0>(length, crop)  blank = ConstantOfShape(whole)
        {level(0, "blank", "half")} {level(1, "half", "crops")}
        features = Flatten(crops)  y = MatMul(features, w) }}""",
        w=floats(12, 5),
    )
    given = {"x": floats(1, 3, 12, 12), "boxes": boxes(40, 12)}
    one = f32(np.arange(40) == 7)
    check_litert(model, *(given | {"scores": scores} for scores in (floats(40), one * 0, one)))


def test_masks_that_a_loop_pastes_and_stacks() -> None:
    model = parse("""g (float[n,2,2] masks, int64[n,4] pads) => (float[?,5,5] y) {
        shape = Shape<end=1>(masks)  count = Squeeze(shape)  none = SequenceEmpty()
        pasted = Loop(count, , none) <body = b (int64 i, bool go, seq(float) before)
            => (bool go, seq(float) after) {
            mask = Gather(masks, i)  around = Gather(pads, i)  whole = Pad(mask, around)
            after = SequenceInsert(before, whole) }>
        y = ConcatFromSequence<axis=0, new_axis=1>(pasted) }""")
    pads = i64([[0, 1, 3, 2], [3, 3, 0, 0], [1, 2, 2, 1]])
    check_litert(model, *({"masks": floats(n, 2, 2), "pads": pads[:n]} for n in (3, 1)))
