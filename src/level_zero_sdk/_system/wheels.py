"""Old names, until their callers have moved."""

from . import distributions, installed_triton

tritons = installed_triton.list_distributions
is_intels = installed_triton.is_from_intel
is_intact_triton = installed_triton.has_needed_files
site_of = distributions.find_site
