"""The shipped bundles, installed as `stationvoice.models`."""
