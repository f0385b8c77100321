"""Cut the GloVe subset of the manual's tables from spaCy's `en_core_web_lg` 3.8.

pip install spacy && python -m spacy download en_core_web_lg
python benchmarks/glove_subset.py glove-840b-subset.txt.gz
"""
