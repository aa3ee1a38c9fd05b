dist_doc_DATA += doc/platforms.md doc/porting.md
