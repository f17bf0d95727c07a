(define (random-list count seed)
  (let loop ((count count) (seed seed) (numbers '()))
    (if (= count 0)
        numbers
        (loop (- count 1) (remainder (* seed 48271) 2147483647) (cons seed numbers)))))

(define (merge-lists a b)
  (cond ((null? a) b)
        ((null? b) a)
        ((< (car b) (car a)) (cons (car b) (merge-lists a (cdr b))))
        (else (cons (car a) (merge-lists (cdr a) b)))))

(define (merge-sort numbers)
  (if (or (null? numbers) (null? (cdr numbers)))
      numbers
      (let split ((rest numbers) (left '()) (right '()))
        (if (null? rest)
            (merge-lists (merge-sort left) (merge-sort right))
            (split (cdr rest) right (cons (car rest) left))))))

(define (sum-of-minima rounds count)
  (do ((round 1 (+ round 1))
       (total 0 (+ total (car (merge-sort (random-list count round))))))
      ((> round rounds) total)))

(define (run) (+ (sum-of-minima 200 5000) (sum-of-minima 5 200000)))
