"""A model as one ONNX graph of standard operators, from UTF-8 to answers.

`model.py` has the graph's outline. ONNX's operators on strings cannot replace by pattern or compose
accents, so a batch is one vector of code points, with a `BOUNDARY` before and after each text.
"""
