"""In-house checks that read real rows without noise. Their results are confidential."""
