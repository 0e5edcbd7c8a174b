terms: [
