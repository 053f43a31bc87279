"""Text in pictures, with the PP-OCR models that RapidOCR ships. Finding and reading are apart, so that a caller need
read only the lines that have changed."""

from functools import cached_property
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np
import openvino
from rapidocr.ch_ppocr_det.utils import DBPostProcess
from rapidocr.ch_ppocr_rec.utils import CTCLabelDecode
from rapidocr.utils.process_img import get_rotate_crop_image

from reelseek_inference.arrays import Floats, Pixels
from reelseek_inference.graph import Graph

_MODELS = Path(str(files("rapidocr")), "models")
_FINDER, _READER = _MODELS / "PP-OCRv6_det_small.onnx", _MODELS / "PP-OCRv6_rec_small.onnx"
_UNIT = 32
_LINE_HEIGHT = 48
_LONGEST_LINE = 3200


class Ocr:
    def __init__(self) -> None:
        cv2.setNumThreads(1)  # its idle threads would spin against the graphs'
        self._finder = Graph(_FINDER, bulk=True)
        self._boxes = DBPostProcess(thresh=0.3, box_thresh=0.5, unclip_ratio=1.6, use_dilation=True)

    @cached_property
    def _reader(self) -> tuple[Graph, CTCLabelDecode]:
        """Loaded when there is first something to read."""
        characters = openvino.Core().read_model(_READER).get_rt_info(["framework", "character"]).astype(str)
        return Graph(_READER, bulk=True, exact=True), CTCLabelDecode(characters.split("\n"))

    def find_text(self, picture: Pixels) -> Floats:
        """(lines, 4, 2): the corners of each line, clockwise from the top left, as x and y."""
        height, width, _ = picture.shape
        chances = self._finder.run(_levels(picture, _rounded(width), _rounded(height)))
        return np.asarray(self._boxes(chances, (height, width))[0], np.float32).reshape(-1, 4, 2)

    def read_text(self, picture: Pixels, boxes: Floats) -> list[tuple[str, float]]:
        """The words in each box, and the confidence in them, from 0 to 1."""
        graph, decode = self._reader
        crops = [get_rotate_crop_image(picture, np.array(box, np.float32)) for box in boxes]
        widths = (min(_rounded(_LINE_HEIGHT * crop.shape[1] / crop.shape[0]), _LONGEST_LINE) for crop in crops)
        chances = graph.run_each(_levels(crop, width, _LINE_HEIGHT) for crop, width in zip(crops, widths, strict=True))
        return [(text, float(confidence)) for line in chances for text, confidence in decode(line)[0]]


def _rounded(pixels: float) -> int:
    return max(round(pixels / _UNIT), 1) * _UNIT


def _levels(picture: Pixels, width: int, height: int) -> Floats:
    """A batch of one, in BGR from -1 to 1."""
    levels: Floats = cv2.dnn.blobFromImage(picture, 1 / 127.5, (width, height), (127.5,) * 3, swapRB=True)
    return levels
