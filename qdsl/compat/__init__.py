"""Other tools' interfaces on this compiler."""
