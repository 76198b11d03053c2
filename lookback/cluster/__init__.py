"""Spread commits over a Dask cluster. Workers only measure; the client stores."""
