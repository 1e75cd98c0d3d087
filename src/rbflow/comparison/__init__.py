"""What the network is measured against: baselines, scores and paired tests."""
