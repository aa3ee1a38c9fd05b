# The rule caches.
