"""The measures that read one forest's trees: PVIM, IVIM and Boruta."""
