# Manual pages and examples on crash reports and decompression.
