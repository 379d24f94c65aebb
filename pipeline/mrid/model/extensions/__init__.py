"""Optional inputs beyond the paper's two films, each behind the interface of `base.Extension`."""
