"""What is kept between runs: results, the outbox and the sample cache."""
