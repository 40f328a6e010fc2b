exports:
  scrape: {interval: 30s}
