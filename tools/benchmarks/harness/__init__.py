"""What benchmarks and tests run the product with."""
