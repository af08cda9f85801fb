"""What hosts share: config loading, connections to many servers, discovery, delegation, chat."""
