./greeter
