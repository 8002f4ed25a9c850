# The site's real configuration; nbs/_quarto.yml only points here.
format:
  html:
    theme: default  # cosmo, flatly and others load Google Fonts
    toc: true
    html-math-method: mathml  # the default loads MathJax from a CDN

website:
  navbar:
    search: true
  sidebar:
    style: floating
