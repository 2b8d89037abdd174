"""`floorholder serve`: an HTTP and WebSocket layer over the pipeline and the stream."""
