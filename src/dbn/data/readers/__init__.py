"""One reader for each kind of source."""

# In the order in which they are asked whether they recognise a path.
READERS = {
    "card": "dbn.data.readers.cards:Cards",
    "idx": "dbn.data.readers.idx:IDX",
    "cifar": "dbn.data.readers.cifar:CIFAR",
    "arrays": "dbn.data.readers.arrays:Arrays",
    "table": "dbn.data.readers.tables:Tables",
    "images": "dbn.data.readers.images:Images",
    "counts": "dbn.data.readers.counts:Counts",
    "documents": "dbn.data.readers.documents:Documents",
    "ratings": "dbn.data.readers.ratings:Ratings",
}
