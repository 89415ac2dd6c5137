"""Each recogniser behind one interface. The peers' libraries are optional, so they are imported lazily."""
