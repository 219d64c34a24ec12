"""The public functions and `Result`, which connect cases, studies, storage, plots and exports."""
