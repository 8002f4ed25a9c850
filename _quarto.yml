# The site's real configuration; nbs/_quarto.yml only points here.
format:
  html:
    theme: default  # cosmo, flatly and others load Google Fonts
    toc: true
    code-overflow: wrap
    grid:
      body-width: 1000px
    html-math-method: mathml  # the default loads MathJax from a CDN
    include-in-header:
      text: '<style>.cell-output img {max-width: 100%; height: auto}</style>'

website:
  navbar:
    search: true
  sidebar:
    style: floating
